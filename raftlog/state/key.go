package state

import (
	"crypto/sha256"
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// Hash is the SHA-256 of a token. The token itself is never stored.
type Hash [sha256.Size]byte

// HashToken hashes a token.
func HashToken(token string) Hash { return sha256.Sum256([]byte(token)) }

// Key is a credential and its rights. Only Ancestor ever changes.
type Key struct {
	ID    ID     `json:"id"`
	Name  string `json:"name,omitzero"`
	Hash  Hash   `json:"hash"`
	Admin bool   `json:"admin,omitzero"`
	// Write, Read and Erase are globs over agents. Consume and Watch are sorted.
	Write   []string `json:"write,omitzero"`
	Read    []string `json:"read,omitzero"`
	Erase   []string `json:"erase,omitzero"`
	Consume []ID     `json:"consume,omitzero"`
	Watch   []ID     `json:"watch,omitzero"`
	// Slots is globs over slot names, or nil for all. A session without it has its parent's in InheritedSlots.
	Slots          []string `json:"slots,omitzero"`
	InheritedSlots []string `json:"inherited_slots,omitzero"`
	Monitor        bool     `json:"monitor,omitzero"`
	AnyAudience    bool     `json:"any_audience,omitzero"`
	// Party.All is set on every admin.
	Party view.Party `json:"party,omitzero"`
	// Parent is the key or session that created this session, and Owner the key at the root of that chain. Both are 0 on a
	// key.
	Parent    ID    `json:"parent,omitzero"`
	Owner     ID    `json:"owner,omitzero"`
	CreatedMs int64 `json:"created_ms"`
	// MadeBy is the key that created this key, through any sessions. Ancestor is the nearest key or session in its
	// creation chain that still exists. Both are 0 on a session, and on a key created at level 1.
	MadeBy   ID `json:"made_by,omitzero"`
	Ancestor ID `json:"ancestor,omitzero"`
	// RootHash identifies the root key that created this session, if one did.
	RootHash Hash `json:"root_hash,omitzero"`
	// ExpiresMs is 0 for never.
	ExpiresMs int64 `json:"expires_ms,omitzero"`

	WriteCoverage *view.Coverage `json:"-"`
	ReadCoverage  *view.Coverage `json:"-"`
	// slotGlobs is nil for every name.
	slotGlobs *view.Globs
}

// RootID identifies the root key, which the servers also use for their own commands.
const RootID ID = 1

// Root is the root key. It is not in the table, and cannot be revoked.
var Root = &Key{ID: RootID, Name: "root", Admin: true, Party: view.Party{All: true}, WriteCoverage: view.AllAgents, ReadCoverage: view.AllAgents}

// ErrUnknownKey rejects a token that matches no valid key.
var ErrUnknownKey = problem.New(problem.Unauthorized, "the token is wrong, expired or revoked")

// IsSession reports whether the key is a session, whose token may be sent in a cookie or a URL.
func (k *Key) IsSession() bool { return k.Parent != 0 }

// IsExpired reports whether the key has expired at now, in microseconds.
func (k *Key) IsExpired(now uint64) bool { return k.ExpiresMs != 0 && k.ExpiresMs <= int64(now/1000) }

// FindKey returns a key that is valid at now, in microseconds.
func (s *State) FindKey(id ID, now uint64) (*Key, error) {
	if id == RootID {
		return Root, nil
	}
	if k := s.Keys.Get(id); k != nil && !k.IsExpired(now) {
		return k, nil
	}
	return nil, ErrUnknownKey
}

// FindKeyID returns the id of the key in the table that has this token hash, or 0.
func (s *State) FindKeyID(token Hash) ID { return s.Keys.byToken[token] }

// DeleteKey revokes a key or a session. A session may be revoked by itself, its parent, its owner or an admin.
type DeleteKey struct {
	ID      ID   `json:"id"`
	Session bool `json:"session,omitzero"`
	// Cascade also revokes every key that descends from it.
	Cascade bool `json:"cascade,omitzero"`
}

func (*DeleteKey) kind() Kind { return KindDeleteKey }

func (op *DeleteKey) apply(s *State, caller *Key) (any, error) {
	if !op.Session && !caller.Admin {
		return nil, caller.CheckAdmin()
	}
	k := s.Keys.Get(op.ID)
	if k == nil || op.Session && (!k.IsSession() || !caller.Admin && !slices.Contains([]ID{k.ID, k.Parent, k.Owner}, caller.ID)) {
		return nil, problem.New(problem.NotFound, "there is no such key or session, or it has ended")
	}
	s.Keys.revoke(k.ID, op.Cascade, s.sink)
	return nil, nil
}

// SetRoot replaces the root key, and revokes the old one's sessions. With a Holder, it applies only if there is no root
// key yet.
type SetRoot struct {
	Hash   Hash   `json:"hash"`
	Holder string `json:"holder,omitzero"`
}

func (*SetRoot) kind() Kind { return KindSetRoot }

func (op *SetRoot) apply(s *State, caller *Key) (any, error) {
	if caller == Root && op.Hash != s.RootHash && (op.Holder == "" || s.RootHash == Hash{}) {
		s.RootHash, s.RootHolder = op.Hash, op.Holder
		s.Keys.revokeStaleRootSessions(op.Hash, s.sink)
	}
	return nil, nil
}
