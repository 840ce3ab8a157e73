package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weirhq/weir/internal/relay"
)

// AppliedConfig returns the path of the config file that was last applied, if one was.
func (s *Store) AppliedConfig(ctx context.Context) (string, error) {
	var path string
	err := queryRow(ctx, s.db, `SELECT config_path FROM installation`).scan(&path)
	return path, err
}

// Apply makes the store say what a config file says. What the file declared
// before and no longer does is marked removed, and keeps its events.
func (s *Store) Apply(ctx context.Context, path string, file *relay.Declaration) error {
	err := s.Edit(ctx, func(e *Editor) error {
		if _, err := e.change.exec(ctx, `UPDATE installation SET config_path = $1`, path); err != nil {
			return err
		}
		if err := e.declareInstallation(ctx, file); err != nil {
			return err
		}
		for _, workspace := range file.Workspaces {
			if err := e.declareWorkspace(ctx, workspace); err != nil {
				return err
			}
		}
		for _, table := range []string{"sources", "destinations", "channels"} {
			_, err := e.change.exec(ctx, `UPDATE `+table+` SET removed = TRUE, version = $1
				WHERE origin = 'file' AND version < $1 AND NOT removed`, e.version)
			if err != nil {
				return err
			}
		}
		// A workspace holds more than the file gave it, so it stays, and becomes editable.
		_, err := e.change.exec(ctx, `UPDATE workspaces SET origin = 'api', version = $1 WHERE origin = 'file' AND version < $1`, e.version)
		return err
	})
	if err != nil {
		return fmt.Errorf("apply %s: %w", path, err)
	}
	return nil
}

// EnsureHome gives a store that has no home workspace the default one.
func (s *Store) EnsureHome(ctx context.Context) error {
	if catalog := s.Catalog(); catalog.WorkspacesByName[catalog.Installation.HomeWorkspace] != nil {
		return nil
	}
	return s.Edit(ctx, func(e *Editor) error {
		installation := e.Catalog.Installation
		installation.HomeWorkspace = cmp.Or(installation.HomeWorkspace, relay.DefaultWorkspace)
		if e.Catalog.WorkspacesByName[installation.HomeWorkspace] == nil {
			settings := relay.WorkspaceSettings{Retention: relay.DefaultRetention}
			if _, err := e.PutWorkspace(ctx, installation.HomeWorkspace, relay.OriginAPI, settings); err != nil {
				return err
			}
		}
		return e.PutInstallation(ctx, installation, e.Catalog.Plans)
	})
}

func (e *Editor) declareWorkspace(ctx context.Context, declared relay.DeclaredWorkspace) error {
	workspace, err := e.PutWorkspace(ctx, declared.Name, relay.OriginFile, declared.WorkspaceSettings)
	if err != nil {
		return err
	}
	for _, source := range declared.Sources {
		id, err := e.PutSource(ctx, workspace, source.Name, relay.OriginFile, source.SourceSettings)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(source.Destinations)) {
			if _, err := e.PutDestination(ctx, id, name, relay.OriginFile, source.Destinations[name]); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared.Channels)) {
		if _, err := e.PutChannel(ctx, workspace, name, relay.OriginFile, declared.Channels[name]); err != nil {
			return err
		}
	}
	return nil
}
