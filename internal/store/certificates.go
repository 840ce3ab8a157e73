package store

import "context"

func certificateIdentity(name string) identity { return identify("certificates/" + name) }

// Certificate returns what PutCertificate saved under a name, or ErrNotFound.
func (s *Store) Certificate(ctx context.Context, name string) ([]byte, error) {
	var sealed []byte
	if err := queryRow(ctx, s.db, `SELECT sealed FROM certificates WHERE name = $1`, name).scan(&sealed); err != nil {
		return nil, err
	}
	return s.open(sealed, certificateIdentity(name))
}

// PutCertificate seals and saves a certificate or account key of automatic HTTPS.
func (s *Store) PutCertificate(ctx context.Context, name string, data []byte) error {
	return s.writeOne(ctx, `INSERT INTO certificates (name, sealed) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed`, name, s.seal(data, certificateIdentity(name)))
}

// DeleteCertificate forgets a name.
func (s *Store) DeleteCertificate(ctx context.Context, name string) error {
	return s.writeOne(ctx, `DELETE FROM certificates WHERE name = $1`, name)
}
