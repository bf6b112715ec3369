package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheVerdictIsScikitLearns(t *testing.T) {
	var out strings.Builder
	require.NoError(t, predict(&out, "iris.onnx", []string{"6.1", "nan", "4.9", "1.6"}))
	assert.Equal(t, "versicolor\n  0.0079  setosa\n  0.5996  versicolor\n  0.3925  virginica\n", out.String())
}
