package gtid

import (
	"cmp"
	"slices"
	"sort"
)

// A stateEntry is the last transaction that one server logged in one domain.
type stateEntry struct {
	domain, server uint32
	number         uint64
}

func stateEntryOf(g GTID) stateEntry { return stateEntry{g.Domain, g.ServerID, g.Number} }

func (t stateEntry) gtid() GTID {
	return GTID{Flavor: MariaDB, Domain: t.domain, ServerID: t.server, Number: t.number}
}

// binlogState is a MariaDB set, as in gtid_binlog_state: sorted by domain, and within
// a domain in log order. Outside strict mode that need not be the order of the
// numbers.
type binlogState []stateEntry

// newBinlogState turns a list in log order into a set, in place.
func newBinlogState(list []stateEntry) binlogState {
	if len(list) < 2 {
		return list
	}
	last := make(map[[2]uint32]int, len(list))
	for i, t := range list {
		last[[2]uint32{t.domain, t.server}] = i
	}
	set := binlogState(list[:0])
	for i, t := range list {
		if last[[2]uint32{t.domain, t.server}] == i {
			set = append(set, t)
		}
	}
	slices.SortStableFunc(set, func(a, b stateEntry) int { return cmp.Compare(a.domain, b.domain) })
	return set
}

// bounds returns the part of s that belongs to a domain.
func (s binlogState) bounds(domain uint32) (from, to int) {
	from = sort.Search(len(s), func(i int) bool { return s[i].domain >= domain })
	to = sort.Search(len(s), func(i int) bool { return s[i].domain > domain })
	return from, to
}

func (s binlogState) find(domain, server uint32) (int, bool) {
	from, to := s.bounds(domain)
	for i := to - 1; i >= from; i-- {
		if s[i].server == server {
			return i, true
		}
	}
	return 0, false
}

func (s binlogState) add(t stateEntry) binlogState {
	if i, found := s.find(t.domain, t.server); found {
		s = slices.Delete(s, i, i+1)
	}
	_, to := s.bounds(t.domain)
	return slices.Insert(s, to, t)
}

func (s binlogState) cover(t stateEntry) bool {
	if i, found := s.find(t.domain, t.server); found {
		return s[i].number >= t.number
	}
	from, to := s.bounds(t.domain)
	return from < to && s[to-1].number > t.number
}

func (s binlogState) lack(t stateEntry) bool { return !s.cover(t) }

func (s binlogState) texts() []string {
	texts := make([]string, len(s))
	for i, t := range s {
		texts[i] = t.gtid().String()
	}
	return texts
}

// Tips returns the MariaDB GTIDs that s prints: the last from each server in
// each domain, by domain and then in log order.
func (s Set) Tips() []GTID {
	gtids := make([]GTID, len(s.mariadb))
	for i, t := range s.mariadb {
		gtids[i] = t.gtid()
	}
	return gtids
}

// Position returns s in the form in which a replica states what it has. For
// MariaDB that is the last GTID of each domain, as in gtid_binlog_pos; for
// MySQL it is s.
func (s Set) Position() Set {
	position := Set{mysql: slices.Clone(s.intervals())}
	for i, t := range s.mariadb {
		if i+1 == len(s.mariadb) || s.mariadb[i+1].domain != t.domain {
			position.mariadb = append(position.mariadb, t)
		}
	}
	return position
}

// LastInDomain returns the last MariaDB GTID of a domain.
func (s Set) LastInDomain(domain uint32) (GTID, bool) {
	from, to := s.mariadb.bounds(domain)
	if from == to {
		return GTID{}, false
	}
	return s.mariadb[to-1].gtid(), true
}

// LastNumber returns the number of the last MariaDB GTID of a domain, or 0 if s has none.
func (s Set) LastNumber(domain uint32) uint64 {
	last, _ := s.LastInDomain(domain)
	return last.Number
}

// HasDomain reports whether s has a MariaDB GTID in a domain.
func (s Set) HasDomain(domain uint32) bool {
	_, found := s.LastInDomain(domain)
	return found
}

// DomainEnds returns the last MariaDB GTID of each domain.
func (s Set) DomainEnds() []GTID { return Set{mariadb: s.mariadb}.Position().Tips() }

// TipsInDomain returns those of the [Set.Tips] that are in a domain.
func (s Set) TipsInDomain(domain uint32) []GTID {
	from, to := s.mariadb.bounds(domain)
	return Set{mariadb: s.mariadb[from:to]}.Tips()
}

// WithoutTips returns s without those of its [Set.Tips] for which drop is true.
// A MySQL set comes back unchanged.
func (s Set) WithoutTips(drop func(GTID) bool) Set {
	rest := s.Clone()
	rest.mariadb = slices.DeleteFunc(rest.mariadb, func(t stateEntry) bool { return drop(t.gtid()) })
	return rest
}

// WithoutDomainsOf returns s without the MariaDB domains that other has.
func (s Set) WithoutDomainsOf(other Set) Set {
	return s.WithoutTips(func(g GTID) bool { return other.HasDomain(g.Domain) })
}
