package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/sqlparse"
	"github.com/binlogd/binlogd/internal/schema/table"
)

// maxPartitions is the servers' limit.
const maxPartitions = 8192

// A partitionClause changes the partitions that a table has.
type partitionClause struct {
	// removed are replaced by added, which otherwise go to the end.
	removed []string
	added   []table.Partition
	// growth is the number of partitions to add without names or, if negative, to merge.
	growth      int
	conditional bool
}

// partitioning reads what follows PARTITION BY.
func (p *parser) partitioning(c *changes) {
	atList := func() bool { return p.Token.Is("(") && p.Peek().Is("PARTITION") }
	atNext := func() bool {
		return atList() || p.Token.Is("PARTITIONS", "AS", "SELECT", "IGNORE", "REPLACE") || p.Token.Is("START") && p.Peek().Is("TRANSACTION")
	}
	by := &table.Partitioning{Method: p.copyUntil(func() bool { return atNext() || p.Token.Is("SUBPARTITION") })}
	if p.Accept("PARTITIONS") {
		by.Count = int(min(p.number(), maxPartitions))
	}
	if p.Token.Is("SUBPARTITION") {
		by.Subpartitions = p.copyUntil(atNext)
	}
	if atList() {
		by.Partitions = p.partitions()
	}
	if by.Method == "" {
		p.unexpected()
	}
	c.partitioning, c.engine = by, cmp.Or(c.engine, p.partitionEngine)
}

func (p *parser) partitions() (partitions []table.Partition) {
	p.listInParentheses(func() {
		p.Accept("PARTITION")
		partitions = append(partitions, p.partition())
	})
	return partitions
}

// partition keeps the bounds, and notes the engine, which is the table's. It skips other options and subpartitions.
func (p *parser) partition() table.Partition {
	partition := table.Partition{Name: p.name()}
	if p.Token.Is("VALUES", "DEFAULT", "HISTORY", "CURRENT") {
		partition.Clause = p.copyUntil(func() bool {
			return p.Token.Is("(") && p.Peek().Is("SUBPARTITION") || p.Token.Kind != sqlparse.EOF &&
				!p.Token.Is("VALUES", "LESS", "THAN", "IN", "MAXVALUE", "DEFAULT", "HISTORY", "CURRENT", "(")
		})
	}
	for depth := 0; !p.atEnd() && (depth > 0 || !p.atItemEnd()); {
		if p.Accept("ENGINE") {
			p.Accept("=")
			p.partitionEngine = p.engine()
			continue
		}
		if p.Token.Is("(") {
			depth++
		} else if p.Token.Is(")") {
			depth--
		}
		p.Advance()
	}
	return partition
}

// acceptPartitionChange reads a clause of ALTER TABLE that is about partitions.
func (p *parser) acceptPartitionChange(s *AlterTable) bool {
	if !p.Peek().Is("PARTITION") && !p.Token.Is("CONVERT") || p.Peek().Is("TO") {
		return false
	}
	c, verb := &partitionClause{}, p.Keyword()
	isTable := p.Keyword() == "TABLE"
	c.conditional = p.ifExists() || p.ifNotExists()
	p.Accept("NO_WRITE_TO_BINLOG", "LOCAL")
	switch {
	case verb == "ADD" && p.Accept("PARTITIONS"):
		c.growth = int(min(p.number(), maxPartitions))
	case verb == "ADD":
		c.added = p.partitions()
	case verb == "COALESCE":
		c.growth = -int(p.number())
	case verb == "DROP":
		c.removed = p.names()
	case verb == "REORGANIZE" && !p.atEnd():
		c.removed = p.names()
		p.expect("INTO")
		c.added = p.partitions()
	case verb == "CONVERT" && isTable:
		s.Absorbs = p.Table()
		p.expect("TO", "PARTITION")
		c.added = []table.Partition{p.partition()}
	case verb == "CONVERT":
		c.removed = []string{p.name()}
		p.expect("TO", "TABLE")
		s.Creates = p.Table()
	case slices.Contains([]string{"REORGANIZE", "TRUNCATE", "EXCHANGE", "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD", "REPAIR", "DISCARD", "IMPORT"}, verb):
		p.SkipTo(";")
		return true
	default:
		p.unexpected()
	}
	s.changes.partitions = c
	return true
}

var errPartitions = errors.New("its partitions are not those that the statement expects")

func (c *partitionClause) apply(old *table.Partitioning) (*table.Partitioning, error) {
	if old == nil {
		return nil, errPartitions
	}
	by := *old
	if len(by.Partitions) == 0 && c.growth != 0 {
		by.Count = max(by.Count, 1) + c.growth
		return &by, nil
	}
	by.Partitions = slices.Clone(by.Partitions)
	if len(by.Partitions) == 0 {
		if Mentions(by.Method, "SYSTEM_TIME") { // which has names of its own
			return nil, errPartitions
		}
		by.Partitions = withNumbered(nil, max(by.Count, 1))
	}
	at := len(by.Partitions)
	if at > 0 && by.Partitions[at-1].Clause == "CURRENT" {
		at--
	}
	for _, name := range c.removed {
		i := slices.IndexFunc(by.Partitions, func(p table.Partition) bool { return table.SameName(p.Name, name) })
		if i >= 0 {
			by.Partitions, at = slices.Delete(by.Partitions, i, i+1), min(at, i)
		} else if !c.conditional {
			return nil, errPartitions
		}
	}
	if c.conditional && len(c.added) > 0 && slices.ContainsFunc(by.Partitions, func(p table.Partition) bool { return table.SameName(p.Name, c.added[0].Name) }) {
		return old, nil
	}
	by.Partitions = withNumbered(slices.Insert(by.Partitions, at, c.added...), c.growth)
	if len(by.Partitions)+min(c.growth, 0) < 1 {
		return nil, errPartitions
	}
	by.Partitions = by.Partitions[:len(by.Partitions)+min(c.growth, 0)]
	return &by, nil
}

// withNumbered adds n partitions with the names that a server gives them.
func withNumbered(partitions []table.Partition, n int) []table.Partition {
	for range n {
		partitions = append(partitions, table.Partition{Name: "p" + strconv.Itoa(len(partitions))})
	}
	return partitions
}
