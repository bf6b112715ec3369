package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDrawingIsRead(t *testing.T) {
	digit, err := read(drawing)
	require.NoError(t, err)
	assert.Equal(t, 3, digit)
}
