package charset

import (
	"encoding/binary"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// Binary is the character set of bytes that are not text.
var Binary = &Charset{Name: "binary", decode: undecodable}

// collations lists each character set with the first and last number of each run
// of its collations, as information_schema has them in either flavor.
var collations = []struct {
	*Charset
	runs [][2]uint32
}{
	{legacy("armscii8", nil, singleByte), [][2]uint32{{32, 32}, {64, 64}}},
	{legacy("ascii", nil, singleByte), [][2]uint32{{11, 11}, {65, 65}}},
	{legacy("big5", traditionalchinese.Big5, doubleByte), [][2]uint32{{1, 1}, {84, 84}}},
	{Binary, [][2]uint32{{63, 63}}},
	{legacy("cp1250", charmap.Windows1250, singleByte), [][2]uint32{{26, 26}, {34, 34}, {44, 44}, {66, 66}, {99, 99}}},
	{legacy("cp1251", charmap.Windows1251, singleByte), [][2]uint32{{14, 14}, {23, 23}, {50, 52}}},
	{legacy("cp1256", charmap.Windows1256, singleByte), [][2]uint32{{57, 57}, {67, 67}}},
	{legacy("cp1257", charmap.Windows1257, singleByte), [][2]uint32{{29, 29}, {58, 59}}},
	{legacy("cp850", charmap.CodePage850, singleByte), [][2]uint32{{4, 4}, {80, 80}}},
	{legacy("cp852", charmap.CodePage852, singleByte), [][2]uint32{{40, 40}, {81, 81}}},
	{legacy("cp866", charmap.CodePage866, singleByte), [][2]uint32{{36, 36}, {68, 68}}},
	{legacy("cp932", japanese.ShiftJIS, shiftJIS), [][2]uint32{{95, 96}}},
	{legacy("dec8", nil, singleByte), [][2]uint32{{3, 3}, {69, 69}}},
	{legacy("eucjpms", japanese.EUCJP, eucJP), [][2]uint32{{97, 98}}},
	{legacy("euckr", korean.EUCKR, doubleByte), [][2]uint32{{19, 19}, {85, 85}}},
	{legacy("gb18030", simplifiedchinese.GB18030, gb18030), [][2]uint32{{248, 250}}},
	{legacy("gb2312", simplifiedchinese.GBK, doubleByte), [][2]uint32{{24, 24}, {86, 86}}},
	{legacy("gbk", simplifiedchinese.GBK, doubleByte), [][2]uint32{{28, 28}, {87, 87}}},
	{legacy("geostd8", nil, singleByte), [][2]uint32{{92, 93}}},
	{legacy("greek", charmap.ISO8859_7, singleByte), [][2]uint32{{25, 25}, {70, 70}}},
	{legacy("hebrew", charmap.ISO8859_8, singleByte), [][2]uint32{{16, 16}, {71, 71}}},
	{legacy("hp8", nil, singleByte), [][2]uint32{{6, 6}, {72, 72}}},
	{legacy("keybcs2", nil, singleByte), [][2]uint32{{37, 37}, {73, 73}}},
	{legacy("koi8r", charmap.KOI8R, singleByte), [][2]uint32{{7, 7}, {74, 74}}},
	{legacy("koi8u", charmap.KOI8U, singleByte), [][2]uint32{{22, 22}, {75, 75}}},
	{legacy("latin1", charmap.Windows1252, singleByte), [][2]uint32{{5, 5}, {8, 8}, {15, 15}, {31, 31}, {47, 49}, {94, 94}}},
	{legacy("latin2", charmap.ISO8859_2, singleByte), [][2]uint32{{2, 2}, {9, 9}, {21, 21}, {27, 27}, {77, 77}}},
	{legacy("latin5", charmap.ISO8859_9, singleByte), [][2]uint32{{30, 30}, {78, 78}}},
	{legacy("latin7", charmap.ISO8859_13, singleByte), [][2]uint32{{20, 20}, {41, 42}, {79, 79}}},
	{legacy("macce", nil, singleByte), [][2]uint32{{38, 38}, {43, 43}}},
	{legacy("macroman", charmap.Macintosh, singleByte), [][2]uint32{{39, 39}, {53, 53}}},
	{legacy("sjis", japanese.ShiftJIS, shiftJIS), [][2]uint32{{13, 13}, {88, 88}}},
	{withoutASCII(legacy("swe7", nil, singleByte)), [][2]uint32{{10, 10}, {82, 82}}},
	{legacy("tis620", charmap.Windows874, singleByte), [][2]uint32{{18, 18}, {89, 89}}},
	{&Charset{Name: "ucs2", comma: "\x00,", decode: fromUTF16(binary.BigEndian, false)}, [][2]uint32{{35, 35}, {90, 90}, {128, 151}, {159, 159}, {640, 642}, {2560, 2815}}},
	{legacy("ujis", japanese.EUCJP, eucJP), [][2]uint32{{12, 12}, {91, 91}}},
	{&Charset{Name: "utf16", comma: "\x00,", decode: fromUTF16(binary.BigEndian, true)}, [][2]uint32{{54, 55}, {101, 124}, {672, 674}, {2816, 3071}}},
	{&Charset{Name: "utf16le", comma: ",\x00", decode: fromUTF16(binary.LittleEndian, true)}, [][2]uint32{{56, 56}, {62, 62}}},
	{&Charset{Name: "utf32", comma: "\x00\x00\x00,", decode: fromUTF32}, [][2]uint32{{60, 61}, {160, 183}, {736, 738}, {3072, 3327}}},
	{&Charset{Name: "utf8mb3"}, [][2]uint32{{33, 33}, {76, 76}, {83, 83}, {192, 215}, {223, 223}, {576, 578}, {2048, 2303}}},
	{&Charset{Name: "utf8mb4"}, [][2]uint32{{45, 46}, {224, 247}, {255, 323}, {608, 610}, {2304, 2559}}},
}

// MariaDB numbers a NO PAD collation this far above its padded twin.
const noPadOffset = 1024

// OfCollation returns a collation's character set, or nil for an unknown number.
func OfCollation(id uint32) *Charset {
	if id/noPadOffset == 1 {
		id -= noPadOffset
	}
	for _, c := range collations {
		for _, run := range c.runs {
			if id >= run[0] && id <= run[1] {
				return c.Charset
			}
		}
	}
	return nil
}
