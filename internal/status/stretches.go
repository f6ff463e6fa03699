package status

import "github.com/binlogd/binlogd/binlogstore"

// A stretch is consecutive files that came from one server and are stored alike.
type stretch struct {
	// FileSummary is that of the first file, with the commit times of all.
	binlogstore.FileSummary
	files int
	// newOrigin is whether the files before came from another server.
	newOrigin bool
}

// stretchesOf divides the files, oldest first, and also at each gap.
func stretchesOf(files []binlogstore.FileSummary, problems []Problem) (stretches []stretch) {
	afterGap := map[string]bool{}
	for _, p := range problems {
		if p.Kind == binlogstore.ProblemGap {
			afterGap[p.Resume.File] = true
		}
	}
	for i, f := range files {
		before := files[max(i-1, 0)]
		newOrigin := f.Origin.ServerID != before.Origin.ServerID || f.Origin.ServerUUID != before.Origin.ServerUUID
		if i == 0 || newOrigin || f.Storage != before.Storage || afterGap[f.Name] {
			stretches = append(stretches, stretch{FileSummary: f, newOrigin: newOrigin})
		}
		stretches[len(stretches)-1].add(f)
	}
	return stretches
}

func (s *stretch) add(f binlogstore.FileSummary) {
	s.files++
	if s.Earliest.IsZero() || !f.Earliest.IsZero() && f.Earliest.Before(s.Earliest) {
		s.Earliest = f.Earliest
	}
	if f.Latest.After(s.Latest) {
		s.Latest = f.Latest
	}
}
