package dispatch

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
