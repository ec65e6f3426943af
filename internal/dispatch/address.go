package dispatch

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxHostLength = 255

// address turns HOST or HOST:PORT into the latter.
func address(broker string) (string, error) {
	const defaultPort = "9092"
	if strings.Contains(broker, "@") {
		// Not quoted: what stands before the @ may be a password.
		return "", errors.New("bootstrap.servers has an address with an @ in it: give HOST:PORT alone")
	}
	host, port, err := net.SplitHostPort(broker)
	if err != nil {
		host, port, err = net.SplitHostPort(broker + ":" + defaultPort)
	}
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || !plausibleHost(host) {
		return "", fmt.Errorf("bootstrap.servers has %q: give one HOST:PORT per address, with a port from 1 to 65535", broker)
	}
	return net.JoinHostPort(host, port), nil
}

func plausibleHost(host string) bool {
	return host != "" && !strings.ContainsFunc(host, func(c rune) bool {
		return c == ' ' || c == ',' || c == '/' || !strconv.IsPrint(c)
	})
}

// advertised returns the address of a broker as the cluster names it. A host
// that is no name is quoted: it cannot be dialled, and it ends up in messages.
func advertised(host string, port int32) string {
	if !plausibleHost(host) {
		host = strconv.Quote(host)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Addresses returns the bootstrap addresses of valid settings as they are dialled.
func (c *Config) Addresses() []string { return c.effective().Brokers }

// AddressOf returns a listed broker's address as it is dialled.
func AddressOf(b kmsg.MetadataResponseBroker) string { return advertised(b.Host, b.Port) }

// ShowSeeds returns bootstrap addresses as they are dialled, with their ports. One
// that is no address is replaced, since it may hold a password.
func ShowSeeds(brokers []string, replacement string) []string {
	shown := make([]string, len(brokers))
	for i, broker := range brokers {
		var err error
		if shown[i], err = address(broker); err != nil {
			shown[i] = replacement
		}
	}
	return shown
}
