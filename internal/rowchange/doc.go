// Package rowchange reads an archive as changes to rows.
//
// A [Table] is one table through all its renames and ALTERs. Each [Change] has its rows as the table's
// last definition would hold them, so that images from any time can be compared. A [Reader] leaves out
// what was rolled back, and [Cascades] adds what foreign keys did without logging it.
//
// Some things show only after the changes that they bear on: a rollback, or which rows a cascade
// needs. Instead of holding changes back, a Reader remembers what it has learned and has its caller
// read again, until a pass learns nothing new:
//
//	for again := true; again; again = reader.Again() {
//		result = newResult()
//		if err := reader.Read(ctx, rowchange.Pass{From: start, OnChange: result.add}); err != nil {
//			return err
//		}
//	}
package rowchange
