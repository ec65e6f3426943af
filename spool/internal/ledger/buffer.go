package ledger

// A Buffer shares out buffer.memory among the transactions that are open at once. A quarter
// of it is divided evenly, so that each finds room however much the stuck ones hold. A
// further half is a pool, and each transaction borrows half of what is left of that.
type Buffer struct {
	Memory    int64
	Producers int
	lent      int64 // beyond the even shares
}

func (b *Buffer) even() int64 { return b.Memory / 4 / int64(b.Producers) }

// Lend returns how many bytes a transaction may have. They must be given to [Buffer.Return] when it has ended.
func (b *Buffer) Lend() int64 {
	more := (b.Memory/2 - b.lent) / 2
	b.lent += more
	return b.even() + more
}

// Return takes back the result of a [Buffer.Lend].
func (b *Buffer) Return(bytes int64) { b.lent -= bytes - b.even() }
