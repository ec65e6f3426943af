package dispatch

import "github.com/twmb/franz-go/pkg/kmsg"

// Addresses returns the bootstrap addresses of valid settings as they are dialled.
func (c *Config) Addresses() []string { return c.effective().Brokers }

// AddressOf returns a listed broker's address as it is dialled.
func AddressOf(b kmsg.MetadataResponseBroker) string { return advertised(b.Host, b.Port) }
