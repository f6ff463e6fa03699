package flashback

import (
	"github.com/binlogd/binlogd/internal/rowchange"
)

// A claim is something that a change needs, as a hash. Two changes with a claim in common cannot be reordered.
type claim struct {
	hash uint64
	kind claimKind
	// columns are those of the changed row that make the claim.
	columns []int
}

type claimKind uint8

const (
	// rowKey is a row that is changed, under its old key or its new.
	rowKey claimKind = iota
	// uniqueValue must be free.
	uniqueValue
	// reference is a parent that must exist, and orphan one that must have no children.
	reference
	orphan
)

// These tell apart the claims on one value of a foreign key. removedMark is no claim, but records that the range has removed that parent.
const (
	referenceMark = 0x9e3779b97f4a7c14
	orphanMark    = 0xbf58476d1ce4e5b8
	removedMark   = 0x94d049bb133111ea
)

// gained returns the hash of a key's value that a row has after a change, and did not have before.
func (t *undoTable) gained(k *rowchange.Key, before, after rowchange.Image) (_ uint64, ok bool) {
	if !t.IsCurrent(after) || t.IsCurrent(before) && !rowchange.Differ(before, after, k.Columns) {
		return 0, false
	}
	return k.Hash(after)
}

// needs appends the claims of a change.
func (t *undoTable) needs(claims []claim, before, after rowchange.Image) []claim {
	return t.appendKeyClaims(t.appendRowClaims(claims, before, after), before, after, false)
}

// undoNeeds appends the claims with which a later change would stand in the way of undoing this one.
func (t *undoTable) undoNeeds(claims []claim, before, after rowchange.Image) []claim {
	// No row has an old image anymore, but the undo needs an old key back.
	if before != nil && after != nil && !t.key.Unique {
		return t.appendKeyClaims(t.appendRowClaims(claims, nil, after), after, before, true)
	}
	return t.appendKeyClaims(t.appendRowClaims(claims, before, after), after, before, true)
}

func (t *undoTable) appendRowClaims(claims []claim, before, after rowchange.Image) []claim {
	if before != nil && after != nil && !rowchange.Differ(before, after, t.versions.Columns) {
		before = nil
	}
	for _, image := range [...]rowchange.Image{after, before} {
		if hash, known := t.versions.Hash(image); known {
			claims = append(claims, claim{hash, rowKey, t.versions.Columns})
		}
	}
	return claims
}

// appendKeyClaims appends what unique and foreign keys require of a change. If opposed, it appends
// instead what another change would claim that makes this one impossible.
func (t *undoTable) appendKeyClaims(claims []claim, before, after rowchange.Image, opposed bool) []claim {
	for _, k := range t.unique {
		if hash, gained := t.gained(k, before, after); gained {
			claims = append(claims, claim{hash, uniqueValue, k.Columns})
		}
	}
	add := func(hash uint64, isReference bool, columns []int) {
		if isReference != opposed {
			claims = append(claims, claim{hash ^ referenceMark, reference, columns})
		} else {
			claims = append(claims, claim{hash ^ orphanMark, orphan, columns})
		}
	}
	for _, k := range t.parents {
		if hash, gained := t.gained(k.ChildKey, before, after); gained {
			add(hash, true, k.ChildKey.Columns)
		}
	}
	for _, k := range t.children {
		if hash, removed := t.gained(k.ParentKey, after, before); removed {
			add(hash, false, k.ParentKey.Columns)
		}
	}
	return claims
}
