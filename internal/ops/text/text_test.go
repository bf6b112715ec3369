package text_test

import (
	"maps"
	"math"
	"testing"

	"github.com/onnxrun/onnxrun/internal/dense"
	"github.com/onnxrun/onnxrun/internal/ops"
	"github.com/onnxrun/onnxrun/internal/ops/optest"
	_ "github.com/onnxrun/onnxrun/internal/ops/text"
	"github.com/onnxrun/onnxrun/tensor"
)

func TestRegexMustMatchTheWholeString(t *testing.T) {
	got := optest.Op{Name: "RegexFullMatch", Attrs: ops.Attrs{"pattern": "a|ab+?"}}.Run(t, dense.Vector("a", "abb", "abc", "ca", "a\n", ""))
	optest.Equal(t, dense.Vector(true, true, false, false, false, false), got)
	optest.Op{Name: "RegexFullMatch", Attrs: ops.Attrs{"pattern": "("}}.Refuses(t, "missing closing", dense.Vector("a"))
}

func TestSplitAtWhiteSpaceKeepsTheRestAfterMaxsplit(t *testing.T) {
	got := optest.Op{Name: "StringSplit", Attrs: ops.Attrs{"maxsplit": 1}, Outputs: 2}.Run(t, dense.Vector(" a\t b  c ", " "))
	optest.Equal(t, dense.Of([]string{"a", "b  c", "", ""}, 2, 2), got)
}

func TestNormalizerFollowsTheLocale(t *testing.T) {
	for locale, want := range map[string]string{"en_US": "iç", "tr_TR": "ıç"} {
		attrs := ops.Attrs{"case_change_action": "LOWER", "locale": locale, "stopwords": []string{"Été"}}
		optest.Equal(t, dense.Vector(want), optest.Op{Name: "StringNormalizer", Attrs: attrs}.Run(t, dense.Vector("éTÉ", "IÇ")))
	}
}

func vectorizer(changes ops.Attrs) optest.Op {
	attrs := ops.Attrs{
		"mode": "TF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": math.MaxInt,
		"pool_strings": []string{"a", "a", "b"}, "ngram_counts": []int{0, 1}, "ngram_indexes": []int{1, 0}, "weights": []float32{0.5, 10},
	}
	maps.Copy(attrs, changes)
	return optest.Op{Name: "TfIdfVectorizer", Attrs: attrs}
}

func TestTfIdfWeighsByPlaceInThePool(t *testing.T) {
	for mode, want := range map[string][]float32{"TF": {2, 3}, "IDF": {10, 0.5}, "TFIDF": {20, 1.5}} {
		optest.Equal(t, dense.Vector(want...), vectorizer(ops.Attrs{"mode": mode}).Run(t, dense.Vector("a", "x", "a", "b", "a")))
	}
	optest.Equal(t, dense.New(tensor.Float32, 3, 2), vectorizer(nil).Run(t, dense.New(tensor.String, 3, 0)))
}

func TestTfIdfRefusesABadPool(t *testing.T) {
	for cause, attrs := range map[string]ops.Attrs{
		"does not divide": {"ngram_counts": []int{0, 9}},
		"with 1 indexes":  {"ngram_indexes": []int{0}},
		"out of range":    {"ngram_indexes": []int{0, -1}},
	} {
		vectorizer(attrs).Refuses(t, cause, dense.Vector("a"))
	}
	vectorizer(nil).Refuses(t, "which the pool does not", dense.IntVector(1))
}
