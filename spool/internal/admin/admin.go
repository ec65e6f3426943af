// Package admin asks a cluster for the two things that a spool needs and a
// producer does not offer: a group's offset, and the creation of a topic.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/core/config"
	"github.com/weir/weir/internal/core/metadata"
	"github.com/weir/weir/internal/core/ping"
	"github.com/weir/weir/internal/core/protocol"
	"github.com/weir/weir/internal/settings/secure"
	"github.com/weir/weir/internal/transport"
	"github.com/weir/weir/sender"
	"github.com/weir/weir/spool/internal/ledger"
)

// A Client opens a connection for each question, as questions are rare. It is safe for concurrent use.
type Client struct {
	cfg   sender.Config
	turns chan struct{} // bounds the connections, however many topics ask at once
}

// New returns a client with a producer's addresses, security and timeouts.
func New(cfg sender.Config) *Client { return &Client{cfg: cfg, turns: make(chan struct{}, 8)} }

// KeepRenewed lets the client's SASL mechanism, which no producer has, renew its credentials until ctx ends.
func (c *Client) KeepRenewed(ctx context.Context, log *slog.Logger) {
	if renewer, ok := c.cfg.SASL.(secure.Renewer); ok {
		renewer.KeepRenewed(ctx, func(what string, err error) { log.Warn(what, "error", err) })
	}
}

// Coordinator returns the address of a group's coordinator, as far as one broker knows.
func (c *Client) Coordinator(ctx context.Context, group string) (string, error) {
	found, err := askAny[*kmsg.FindCoordinatorResponse](ctx, c, func(link *transport.Link) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{Version: link.Version(kmsg.FindCoordinator, 1, 3), CoordinatorKey: group}
	})
	if err != nil {
		return "", err
	}
	if found.ErrorCode != 0 {
		return "", protocol.BrokerError(found.ErrorCode, found.ErrorMessage)
	}
	return metadata.AdvertisedAddress(found.Host, found.Port), nil
}

// Position asks the coordinator at an address for a group's offset for partition 0 of a topic.
// With requireStable it fails with UNSTABLE_OFFSET_COMMIT while a transaction could still change that.
func (c *Client) Position(ctx context.Context, address, group, topic string, requireStable bool) (p ledger.Position, err error) {
	offsets, err := ask[*kmsg.OffsetFetchResponse](ctx, c, address, func(link *transport.Link) kmsg.Request {
		const withRequireStable = 7 // of Kafka 2.5, which transactions need anyway
		return &kmsg.OffsetFetchRequest{
			Version: link.Version(kmsg.OffsetFetch, withRequireStable, withRequireStable), RequireStable: requireStable,
			Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
		}
	})
	switch {
	case err != nil:
		return p, err
	case offsets.ErrorCode == kerr.GroupIDNotFound.Code:
		return p, nil
	case offsets.ErrorCode != 0:
		return p, protocol.BrokerError(offsets.ErrorCode, nil)
	case len(offsets.Topics) != 1 || len(offsets.Topics[0].Partitions) != 1:
		return p, fmt.Errorf("%s did not answer for the topic %s", address, topic)
	}
	answer := offsets.Topics[0].Partitions[0]
	if answer.ErrorCode != 0 {
		return p, protocol.BrokerError(answer.ErrorCode, nil)
	}
	p.Found, p.Next = answer.Offset >= 0, answer.Offset
	if answer.Metadata != nil {
		p.Owner = *answer.Metadata
	}
	return p, nil
}

// Create has a broker create a missing topic, if it is set up to, as a producer's first record would.
func (c *Client) Create(ctx context.Context, topic string) error {
	_, err := askAny[*kmsg.MetadataResponse](ctx, c, func(link *transport.Link) kmsg.Request {
		request := ping.Metadata(link.Versions, []string{topic})
		request.AllowAutoTopicCreation = true
		return request
	})
	return err
}

// askAny asks one bootstrap address after another, until one answers. The order is random, so
// that a broker which keeps giving a useless answer is not the only one to be asked.
func askAny[R kmsg.Response](ctx context.Context, c *Client, request func(*transport.Link) kmsg.Request) (response R, err error) {
	addresses := (*config.Sending)(&c.cfg.Protocol).Addresses()
	for _, i := range rand.Perm(len(addresses)) {
		if response, err = ask[R](ctx, c, addresses[i], request); err == nil {
			break
		}
	}
	return response, err
}

func ask[R kmsg.Response](ctx context.Context, c *Client, address string, request func(*transport.Link) kmsg.Request) (response R, err error) {
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return response, ctx.Err()
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", address, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, max(c.cfg.ConnectTimeout, c.cfg.RequestTimeout))
	defer cancel()
	route := transport.Route{
		Address: address, Dial: c.cfg.Dial, TLS: c.cfg.TLS, SASL: c.cfg.SASL,
		Formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.cfg.ClientID)),
	}
	socket, err := route.Connect(ctx)
	if err != nil {
		return response, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	link := route.Over(socket)
	if err := link.Greet(ctx); err != nil {
		return response, err
	}
	if _, err := link.LogIn(ctx); err != nil {
		return response, err
	}
	req := request(link)
	if req.GetVersion() < 0 {
		return response, fmt.Errorf("the broker is too old for a spool's %s: %w", kmsg.NameForKey(req.Key()), errors.ErrUnsupported)
	}
	answer, err := link.Exchange(req)
	response, _ = answer.(R)
	return response, err
}
