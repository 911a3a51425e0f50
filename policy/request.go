package policy

// Op names an operation.
type Op uint8

// The operations that a [Guard] decides.
const (
	OpConfigure Op = iota + 1
	OpRegister
	OpRevoke
	OpOpen
	OpInvoke
	OpComplete
	OpMessage
	OpTool
	OpBatch
	OpObserve
	OpOutput
	OpReset
	OpClose
	OpStatus
	OpChain
	OpSend
	OpAccept
	OpAnswer
	OpReceive
	OpLookup
)

// Request holds the fields of docs/abi.md; those that its operation does not
// take are ignored. Text is []byte because it points into the caller's buffer:
// looking it up allocates nothing, and keeping it takes a visible copy.
type Request struct {
	Op                                       Op
	Explain, Audit, Withhold, Final, Durable bool
	Level, Taint                             Level
	Now                                      int64
	Session, To                              uint64

	Agent, User, StoredUser, Conversation []byte
	Task, Tool, Channel                   []byte
	Recipients                            [][]byte
	Calls                                 []Call

	Policy      *Policy
	Certificate *Certificate
	Through     *int64

	Key, ID, Digest []byte
	Envelope        *Envelope
	Receipt         *Receipt
}

// Call is one tool call of a batch.
type Call struct {
	Tool       []byte
	Recipients [][]byte
}
