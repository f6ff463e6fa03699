package gtid

import "slices"

// Reached reports whether s has come as far as g. It differs from Contains
// only for MariaDB, where it asks for g or a later GTID from g's own server,
// as a primary does before it believes that g is part of its history.
func (s Set) Reached(g GTID) bool {
	if g.Flavor != MariaDB {
		return s.Contains(g)
	}
	i, found := s.mariadb.find(g.Domain, g.ServerID)
	return found && s.mariadb[i].number >= g.Number
}

// Unreached returns the part of s that history has not [Set.Reached]. Unlike Subtract, it
// does not take a higher number from another MariaDB server as proof.
func (s Set) Unreached(history Set) Set {
	rest := s.WithoutTips(history.Reached)
	rest.mysql, rest.shared = s.intervals().subtract(history.intervals()), nil
	return rest
}

// Beyond returns the part of s that comes after all of history. For MariaDB it compares
// each domain's last number, whichever server wrote it. For MySQL it is Subtract.
func (s Set) Beyond(history Set) Set {
	rest := s.Position().WithoutTips(func(g GTID) bool { return g.Number <= history.LastNumber(g.Domain) })
	rest.mysql, rest.shared = s.intervals().subtract(history.intervals()), nil
	return rest
}

// WithoutSuperseded returns s without the MariaDB GTIDs whose number is below the last that
// history has in their domain. A server lists every server that ever wrote in a domain, and
// one that was built from a backup lists none, so such GTIDs are no sign of a gap.
func (s Set) WithoutSuperseded(history Set) Set {
	return s.WithoutTips(func(g GTID) bool { return g.Number < history.LastNumber(g.Domain) })
}

// SharesTransactions reports whether s and other have a transaction in common. For MariaDB
// that takes a server that both list in the same domain.
func (s Set) SharesTransactions(other Set) bool {
	return slices.ContainsFunc(other.intervals(), s.intervals().touch) || slices.ContainsFunc(other.mariadb, func(t stateEntry) bool {
		_, found := s.mariadb.find(t.domain, t.server)
		return found
	})
}

// SharesHistory reports whether s may be an earlier or a later state of the servers that wrote
// logged. For MariaDB a common domain is enough. For MySQL the GTIDs before the first of
// logged count too, because a server that was loaded from a backup does not list those.
func (s Set) SharesHistory(logged Set) bool {
	if s.Flavor() == MySQL {
		return s.Overlaps(logged) || s.Overlaps(Preceding(logged))
	}
	return slices.ContainsFunc(s.mariadb, func(t stateEntry) bool { return logged.HasDomain(t.domain) })
}

// HasApplied reports whether a replica whose state is s has applied part of a log. through
// is the log's history up to the end of that part.
//
// A MariaDB replica keeps only the last GTID of each domain, and two servers' numbers do not
// tell which came first. So it must stand at the part's end, or at a GTID that through lacks.
func (s Set) HasApplied(part, through Set) bool {
	if part.Flavor() != MariaDB {
		return s.Covers(part)
	}
	return !slices.ContainsFunc(part.DomainEnds(), func(end GTID) bool {
		last, known := s.LastInDomain(end.Domain)
		return !known || last != end && through.Reached(last)
	})
}

// Count returns the number of transactions in s. For MariaDB it adds up each domain's last number.
func (s Set) Count() (count uint64) {
	for _, v := range s.intervals() {
		count += v.last - v.first + 1
	}
	for _, end := range s.DomainEnds() {
		count += end.Number
	}
	return count
}

// Describe formats a set of missing transactions for a message. A MariaDB set names only
// the last of them.
func (s Set) Describe() string {
	if s.Flavor() == MariaDB {
		return "those up to " + s.String()
	}
	return s.String()
}

// OfServer returns the MySQL transactions of s that were first committed by the
// server with the given UUID, under any tag.
func OfServer(s Set, id [16]byte) Set {
	return Set{mysql: slices.DeleteFunc(slices.Clone(s.intervals()), func(v interval) bool { return v.uuid != id })}
}

// Preceding returns, for each MySQL server and tag in s, the GTIDs before its first.
func Preceding(s Set) (earlier Set) {
	for _, run := range s.intervals().byOrigin() {
		if run[0].first > 1 {
			earlier.mysql = append(earlier.mysql, interval{run[0].origin, 1, run[0].first - 1})
		}
	}
	return earlier
}

// LastOfEach returns the last GTID that s has from each MySQL server and tag, and
// from each MariaDB domain and server.
func LastOfEach(s Set) []GTID {
	gtids := s.Tips()
	for _, run := range s.intervals().byOrigin() {
		gtids = append(gtids, run[0].gtid(run[len(run)-1].last))
	}
	return gtids
}
