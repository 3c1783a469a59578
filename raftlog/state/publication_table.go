package state

import (
	"github.com/plaitlog/plait/raftlog/problem"
)

// PublicationTable holds the publications, with an index by name.
type PublicationTable struct {
	*Table[ID, *Publication]
	byName map[string]ID
}

func newPublicationTable() *PublicationTable {
	return &PublicationTable{newTable[ID, *Publication](), map[string]ID{}}
}

// store adds or replaces p, and sets its Coverage if that is nil.
func (t *PublicationTable) store(p *Publication) {
	if p.Coverage == nil {
		p.compileCoverage()
	}
	if old := t.Get(p.ID); old != nil {
		delete(t.byName, old.Name)
	}
	t.put(p.ID, p)
	t.byName[p.Name] = p.ID
}

func (t *PublicationTable) remove(p *Publication) {
	t.deleteRow(p.ID)
	delete(t.byName, p.Name)
}

func (t *PublicationTable) checkNameFree(name string) error {
	if id, isTaken := t.byName[name]; isTaken {
		return newNameTakenError("publication", name, PublicationPrefix.Format(id))
	}
	return nil
}

// findAllowed resolves ref, an id or a name. rights names the grants that isAllowed tests, for the error.
func (t *PublicationTable) findAllowed(ref string, isAllowed func(ID) bool, rights string) (*Publication, error) {
	id, isID := PublicationPrefix.Parse(ref)
	if !isID {
		id = t.byName[ref]
	}
	switch p := t.Get(id); {
	case !isAllowed(id):
		return nil, problem.New(problem.Forbidden, "this key may not use the publication %.260q in this way: use one whose %s lists it", ref, rights)
	case p == nil:
		return nil, problem.New(problem.NotFound, "there is no publication %.260q: GET /v1/publications lists them", ref)
	default:
		return p, nil
	}
}
