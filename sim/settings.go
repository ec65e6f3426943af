package sim

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sim/model"
)

// config returns the producer's valid settings.
func (s *Scenario) config() (weir.Config, error) {
	const seeds = 3
	cfg := weir.DefaultConfig()
	for id := range int32(min(s.Cluster.brokers(), seeds)) {
		cfg.Brokers = append(cfg.Brokers, model.Address(id))
	}
	if s.Transactions.Length > 0 {
		cfg.TransactionalID = "sim"
	}
	err := configure(&cfg, s.Settings, s.Configure)
	if err == nil && s.Transactions.Length > 0 && cfg.TransactionalID == "" {
		err = in("transactional.id", errors.New("it is empty, and the scenario has transactions"))
	}
	return cfg, in("settings", err)
}

// configure applies the settings and then edit, and checks the result.
func configure(cfg *weir.Config, settings map[string]string, edit func(*weir.Config)) error {
	names := slices.Sorted(maps.Keys(settings))
	for _, name := range names {
		if err := cfg.Set(name, settings[name]); err != nil {
			return in(name, withoutPrefix(err))
		}
	}
	if edit != nil {
		edit(cfg)
	}
	_, _, err := cfg.Parts()
	if err = withoutPrefix(err); err != nil {
		if name, _, _ := strings.Cut(err.Error(), " "); slices.Contains(names, name) {
			return in(name, err)
		}
	}
	return err
}

func withoutPrefix(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), "weir: "))
}
