package logfile

import (
	"github.com/binlogd/binlogd/binlogstore/internal/index"
	"github.com/binlogd/binlogd/protocol/gtid"
)

// A View is what is known of a file at one moment. It never changes.
type View struct {
	*index.Summary
	// index is nil while the blocks are only in the state directory.
	index *index.Index
	// Location is where the bytes are.
	Location Location
	// Size counts the plain bytes read, and complete is whether that was all.
	Size     int64
	Complete bool
	Tail     Tail
	// Corruption is damage that only the index can show, in a log without checksums.
	Corruption *Problem
}

// EmptyView returns the view of a file that has yet to be read.
func EmptyView(at Location) *View {
	x := &index.Index{}
	return &View{Summary: &x.Summary, index: x, Location: at}
}

// Usable reports whether the file has a head from which to serve it.
func (v *View) Usable() bool { return v.HeadRead || v.Description != nil && len(v.Damage) == 0 }

// AwaitsHead reports whether the file has yet to say what came before it.
func (v *View) AwaitsHead() bool {
	if v.HeadRead || len(v.Damage) > 0 {
		return false
	}
	listsGTIDs := v.Format.Version.AtLeast(5, 7, 6) && v.Format.Flavor() == gtid.MySQL || v.Format.Version.AtLeast(10, 0, 0)
	return v.Description == nil || listsGTIDs
}

func (v *View) stamp() index.Stamp {
	return index.Stamp{StoredSize: v.Disk().Size, Modified: v.Disk().Modified, Size: v.Size}
}

// Damaged reports whether the file is known to have bytes that cannot be served.
func (v *View) Damaged() bool {
	return len(v.Damage) > 0 || v.Corruption != nil || v.Complete && v.End == 0
}

// LacksGTIDs reports whether the next file's head would be the same however much of this file were lost.
func (v *View) LacksGTIDs() bool {
	return v.Transactions > 0 && v.LastGTID.IsZero() || v.Previous.IsEmpty() && v.GTIDs.IsEmpty()
}

// RotatedInto reports whether the Rotate that ends v can be the one that began n.
func (v *View) RotatedInto(n *View) bool {
	return v.Next != "" && n.Description != nil && !n.Format.AtStartup &&
		v.Description.ServerID() == n.Description.ServerID() && v.RotatedWhenBegan(n)
}

// RotatedWhenBegan relies on a server giving a Rotate and the next Format_description
// the time of the statement that caused them. It is true if the index does not tell.
func (v *View) RotatedWhenBegan(n *View) bool {
	return v.RotatedAt == 0 || v.RotatedAt == n.Description.Timestamp()
}

// ValidEnd is the end of the file, without any damage that it ends in.
func ValidEnd(s *index.Summary) int64 {
	if n := len(s.Damage); n > 0 && s.Damage[n-1].End == s.End {
		return s.Damage[n-1].Offset
	}
	return s.End
}
