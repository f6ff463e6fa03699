package index

import "github.com/binlogd/binlogd/protocol/gtid"

// stretchBlocks is how many blocks a stretch sums up: about 4 MiB of the file.
const stretchBlocks = 64

// A stretch has the flags and GTIDs of stretchBlocks closed blocks, so that a
// seek can pass them in one step. Stretches are not stored.
type stretch struct {
	flags Flags
	gtids gtid.Set
}

// appendStretches adds those that the closed blocks fill, beyond the ones given.
func appendStretches(stretches []stretch, closed []Block) []stretch {
	for rest := closed[len(stretches)*stretchBlocks:]; len(rest) >= stretchBlocks; rest = rest[stretchBlocks:] {
		var s stretch
		for _, b := range rest[:stretchBlocks] {
			s.flags |= b.Flags
			s.gtids.AddSet(b.GTIDs)
		}
		stretches = append(stretches, s)
	}
	return stretches
}

// Pass returns the number of the first block, from the given one on, that has any
// of the flags in stopAt or a GTID that has lacks; or Len if there is none.
func (x *Index) Pass(from int, stopAt Flags, has gtid.Set) int {
	for i := from; i < x.Len(); {
		if n := i / stretchBlocks; i%stretchBlocks == 0 && n < len(x.stretches) && x.stretches[n].passable(stopAt, has) {
			i += stretchBlocks
			continue
		}
		if b := x.Block(i); b.Has(stopAt) || !has.Covers(b.GTIDs) {
			return i
		}
		i++
	}
	return x.Len()
}

// passable is false for MariaDB, whose sets keep only the last GTID of each server.
// That need not be the highest, so it does not speak for those before it.
func (s *stretch) passable(stopAt Flags, has gtid.Set) bool {
	return s.flags&stopAt == 0 && s.gtids.Flavor() == gtid.MySQL && has.Covers(s.gtids)
}
