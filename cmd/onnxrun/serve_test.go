//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestSIGTERMLetsARequestFinish runs itself again as the command.
func TestSIGTERMLetsARequestFinish(t *testing.T) {
	const asCommand = "ONNXRUN_TEST_AS_COMMAND"
	if os.Getenv(asCommand) != "" {
		os.Args = []string{"onnxrun", "serve", "digits=" + digits, "--listen", "127.0.0.1:0"}
		main()
	}
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.paniconexit0=false")
	server.Env = append(os.Environ(), asCommand+"=1")
	stderr, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	_, address, listening := strings.Cut(strings.TrimSpace(line), "http://")
	require.True(t, listening, line)

	client, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer client.Close()
	body := `{"inputs":[{"name":"image","datatype":"FP32","shape":[1,1,8,8],"data":[0` + strings.Repeat(",0", 63) + `]}]}`
	fmt.Fprintf(client, "POST /v2/models/digits/infer HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	replies := bufio.NewReader(client)
	reply, err := http.ReadResponse(replies, nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusContinue, reply.StatusCode, "the request is in flight")

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	time.Sleep(50 * time.Millisecond) // long enough to die, if it were going to
	fmt.Fprint(client, body)
	reply, err = http.ReadResponse(replies, nil)
	require.NoError(t, err)
	answer, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.Contains(t, string(answer), `"name":"probabilities"`)
	assert.NoError(t, server.Wait())
}

func TestServeRefusesWhatItCannotServe(t *testing.T) {
	fail(t, exitUsage, "want NAME=MODEL", "serve", digits)
	fail(t, exitUsage, "want HOST:PORT", "serve", "a="+digits, "--listen", "8000")
	fail(t, exitFailure, `two models are named "a"`, "serve", "a="+digits, "a="+digits)
	fail(t, exitFailure, "a name is made of", "serve", "a/b="+digits)
}
