package accumulator

// A Reason says why a batch left. Later releases may add reasons.
type Reason uint8

// The reasons. The zero Reason belongs to a batch that is still lingering.
const (
	ReasonSize      Reason = iota + 1 // it was full
	ReasonLinger                      // its wait, by linger.ms or the Strategy, was over
	ReasonFlush                       // Flush, Close or a synchronous send asked for it
	ReasonMemory                      // a record was waiting for its memory
	ReasonRodeAlong                   // a ready batch was leaving for the same destination
)

var reasonNames = [...]string{"lingering", "size", "linger", "flush", "memory", "rode-along"}

// String returns the reason's name, such as "rode-along".
func (r Reason) String() string { return nameOf(reasonNames[:], r, "Reason") }

// MarshalText gives the reason's name, so that JSON and logs show that and not a number.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what [Reason.MarshalText] wrote.
func (r *Reason) UnmarshalText(name []byte) (err error) {
	*r, err = valueOf[Reason](reasonNames[:], string(name), "reason")
	return err
}
