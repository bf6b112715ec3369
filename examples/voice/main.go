// Voice reports when speech starts and stops in a stream of sound, with Silero
// VAD. It reads a 16 kHz, 16-bit, mono WAV stream from standard input, 32 ms at a
// time, and the session carries the network's state from one piece to the next.
//
//	go run ./voice < ../.cache/models/silero-vad/speech.wav
package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/onnxrun/onnxrun"
	"github.com/onnxrun/onnxrun/tensor"
)

const (
	rate    = 16000
	piece   = 512
	overlap = 64 // samples of the last piece that the model sees again
	// The gap between these keeps the answer from flickering.
	startAbove, stopBelow = 0.5, 0.35
)

func main() {
	folder := flag.String("model", "../.cache/models/silero-vad", "the folder with model.onnx")
	flag.Parse()
	log.SetFlags(0)
	if err := listen(os.Stdout, *folder, bufio.NewReader(os.Stdin)); err != nil {
		log.Fatal(err)
	}
}

func listen(w io.Writer, folder string, sound io.Reader) error {
	model, err := onnxrun.Open(filepath.Join(folder, "model.onnx"), onnxrun.WithState("state", "stateN"), onnxrun.WithThreads(1))
	if err != nil {
		return err
	}
	defer model.Close()
	session, err := model.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()

	window := make([]float32, overlap+piece)
	input, inputErr := tensor.New(window, 1, len(window)) // shares window's memory
	sampleRate, err := tensor.New([]int64{rate})
	if err = errors.Join(inputErr, err, skipHeader(sound)); err != nil {
		return err
	}
	in, samples, speaking := onnxrun.Values{"input": input, "sr": sampleRate}, make([]int16, piece), false
	for at := 0.0; ; at += float64(piece) / rate {
		if err := binary.Read(sound, binary.LittleEndian, samples); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		copy(window, window[piece:])
		for i, sample := range samples {
			window[overlap+i] = float32(sample) / 32768
		}
		out, err := session.Run(context.Background(), in)
		if err != nil {
			return err
		}
		switch probability, err := tensor.Data[float32](out["output"]); {
		case err != nil:
			return err
		case !speaking && probability[0] > startAbove:
			speaking = true
			fmt.Fprintf(w, "%.2f s  speech starts\n", at)
		case speaking && probability[0] < stopBelow:
			speaking = false
			fmt.Fprintf(w, "%.2f s  speech stops\n", at)
		}
	}
}

// skipHeader reads a WAV stream up to its samples, and checks their format.
func skipHeader(sound io.Reader) error {
	const want = "\x01\x00\x01\x00\x80\x3e\x00\x00\x00\x7d\x00\x00\x02\x00\x10\x00" // PCM, mono, 16 kHz, 16 bits
	_, err := io.CopyN(io.Discard, sound, int64(len("RIFF....WAVE")))
	for suits := false; err == nil; {
		var chunk struct {
			Name [4]byte
			Size uint32
		}
		if err = binary.Read(sound, binary.LittleEndian, &chunk); string(chunk.Name[:]) == "data" {
			if suits {
				return nil
			}
			break
		}
		body, _ := io.ReadAll(io.LimitReader(sound, int64(chunk.Size+chunk.Size%2))) // the next read fails too
		suits = suits || string(chunk.Name[:]) == "fmt " && len(body) >= len(want) && string(body[:len(want)]) == want
	}
	return errors.New("the input is not a WAV stream of 16-bit mono samples at 16 kHz")
}
