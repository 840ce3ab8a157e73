package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/weirhq/weir/internal/relay"
	"github.com/weirhq/weir/internal/transport"
)

func (c courier) mail(ctx context.Context, channel relay.ChannelSettings, n notice) error {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if message.From(channel.From) != nil || message.To(channel.To...) != nil {
		return errors.New("the sender or a recipient is not an email address")
	}
	message.Subject(n.Title)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, n.Text+"\n")

	// Ending the context also closes the connection, which go-mail leaves open after an error.
	ctx, cancel := context.WithTimeout(ctx, 2*sendTimeout)
	defer cancel()
	client, err := c.mailClient(ctx, channel)
	if err != nil {
		return errors.New("the URL is not a valid smtp or smtps one")
	}
	// A server that has taken the message may still fumble its goodbye.
	if err := client.DialAndSendWithContext(ctx, message); err != nil && !message.IsDelivered() {
		return errors.New(explainMail(cmp.Or(ctx.Err(), err)))
	}
	return nil
}

func (c courier) mailClient(session context.Context, channel relay.ChannelSettings) (*mail.Client, error) {
	server, err := url.Parse(channel.URL)
	if err != nil {
		return nil, err
	}
	host, port := server.Hostname(), "587"
	tlsConfig := &tls.Config{ServerName: host, RootCAs: c.roots, MinVersion: tls.VersionTLS12}
	policy := mail.TLSOpportunistic
	switch {
	case server.Scheme == "smtps":
		port, policy = "465", mail.NoTLS // the connection is TLS from the start
	case slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host):
		policy = mail.NoTLS // a local mail server's certificate is usually self-signed
	case server.User != nil:
		policy = mail.TLSMandatory
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := c.network.Dialer(channel.Restricted).DialContext(ctx, "tcp", net.JoinHostPort(host, cmp.Or(server.Port(), port)))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, func() { _ = conn.Close() })
		if server.Scheme == "smtps" {
			return tls.Client(conn, tlsConfig), nil
		}
		return conn, nil
	}
	options := []mail.Option{
		mail.WithDialContextFunc(dial), mail.WithTimeout(sendTimeout), mail.WithTLSPolicy(policy), mail.WithTLSConfig(tlsConfig),
	}
	if server.User != nil {
		password, _ := server.User.Password()
		options = append(options, mail.WithUsername(server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return mail.NewClient(host, options...)
}

// explainMail leaves out the server's own words, which can repeat a login.
func explainMail(err error) string {
	if refused, ok := errors.AsType[*mail.SendError](err); ok {
		var what string
		switch refused.Reason {
		case mail.ErrSMTPMailFrom:
			what = "the sender"
		case mail.ErrSMTPRcptTo:
			what = "a recipient"
		default:
			what = "the message"
		}
		if refused.ErrorCode() == 0 {
			return "the connection broke while " + what + " was sent"
		}
		return fmt.Sprintf("the mail server refused %s (%d)", what, refused.ErrorCode())
	}
	// go-mail gives these no type.
	mentions := func(text string) bool { return strings.Contains(err.Error(), text) }
	reply, replied := errors.AsType[*textproto.Error](err)
	switch {
	case replied && mentions("SMTP AUTH failed"):
		return fmt.Sprintf("the mail server refused the user name or password (%d)", reply.Code)
	case replied:
		return fmt.Sprintf("the mail server answered %d", reply.Code)
	case mentions("does not support STARTTLS"):
		return "the mail server offers no STARTTLS, so the password was not sent; use smtps:// if it has a TLS port"
	case mentions("does not support SMTP AUTH"), errors.Is(err, mail.ErrNoSupportedAuthDiscovered):
		return "the mail server offers no way to log in that Weir supports"
	}
	return transport.Explain(err)
}
