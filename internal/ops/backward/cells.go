package backward

import "github.com/onnxrun/onnxrun/internal/ops/recurrent"

type rnn[T float32 | float64] struct{ recurrence[T] }

func (r rnn[T]) forward(step int) {
	r.addTo(r.gates, step)
	for _, i := range r.active(step) {
		h, slope := r.h.row(i+r.batch), r.delta.row(i)
		for j, gate := range r.gates.row(i) {
			h[j], slope[j] = r.activate(0, gate)
		}
	}
}

func (r rnn[T]) backward(step int) {
	for row, i := range r.active(step) {
		delta := r.delta.row(i)
		for j, dh := range r.dh.row(row) {
			delta[j] *= dh
		}
	}
	clear(r.dh.Data)
	r.propagate(r.dh, step)
}

// lstm's gates are input, output, forget and cell.
type lstm[T float32 | float64] struct {
	recurrence[T]
	inputForget bool
}

func (l lstm[T]) forward(step int) {
	l.addTo(l.gates, step)
	n, peep := l.hidden, l.part(l.in[recurrent.InputPeepholes], 1).Data
	for _, i := range l.active(step) {
		g, slope, h, c := l.gates.row(i), l.delta.row(i), l.h.row(i+l.batch), l.c.row(i+l.batch)
		for j, before := range l.c.row(i) {
			g[j], slope[j] = l.activate(0, g[j]+peep[j]*before)
			if l.inputForget {
				g[2*n+j] = 1 - g[j]
			} else {
				g[2*n+j], slope[2*n+j] = l.activate(0, g[2*n+j]+peep[2*n+j]*before)
			}
			g[3*n+j], slope[3*n+j] = l.activate(1, g[3*n+j])
			c[j] = g[2*n+j]*before + g[j]*g[3*n+j]
			g[n+j], slope[n+j] = l.activate(0, g[n+j]+peep[n+j]*c[j])
			squashed, _ := l.apply(2, c[j])
			h[j] = g[n+j] * squashed
		}
	}
}

func (l lstm[T]) backward(step int) {
	n, peep, dPeep := l.hidden, l.part(l.in[recurrent.InputPeepholes], 1).Data, l.part(l.out[recurrent.InputPeepholes], 1).Data
	for row, i := range l.active(step) {
		g, delta, c, dh, dcs := l.gates.row(i), l.delta.row(i), l.c.row(i+l.batch), l.dh.row(row), l.dc.row(row)
		for j, before := range l.c.row(i) {
			squashed, slope := l.apply(2, c[j])
			delta[n+j] *= dh[j] * squashed
			dc := dcs[j] + dh[j]*g[n+j]*slope + delta[n+j]*peep[n+j]
			if l.inputForget {
				delta[j] *= dc * (g[3*n+j] - before)
			} else {
				delta[j] *= dc * g[3*n+j]
			}
			delta[2*n+j] *= dc * before
			delta[3*n+j] *= dc * g[j]
			dcs[j] = dc*g[2*n+j] + delta[j]*peep[j] + delta[2*n+j]*peep[2*n+j]
			dPeep[j] += delta[j] * before
			dPeep[n+j] += delta[n+j] * c[j]
			dPeep[2*n+j] += delta[2*n+j] * before
		}
	}
	clear(l.dh.Data)
	l.propagate(l.dh, step)
}

// gru's gates are update, reset and candidate.
type gru[T float32 | float64] struct {
	*tape[T]
	both, candidate recurrence[T] // the first two gates', and the third's
	// linear means that the reset gate scales the candidate's product, which
	// tape.c then holds. Otherwise it scales the state, and tape.c holds the result.
	linear bool
}

func newGRU[T float32 | float64](t *tape[T], linear bool) gru[T] {
	n := t.hidden
	state, change := t.c, t.delta.columns(2*n, n)
	if linear {
		state, change = t.h, newMatrix[T](t.delta.Rows, n)
	}
	return gru[T]{t, t.recurrence(0, 2*n, t.h, t.delta.columns(0, 2*n)), t.recurrence(2*n, n, state, change), linear}
}

func (u gru[T]) forward(step int) {
	n := u.hidden
	u.both.addTo(u.gates.columns(0, 2*n), step)
	if u.linear {
		u.candidate.addTo(u.c, step)
	}
	for _, i := range u.active(step) {
		g, slope, kept := u.gates.row(i), u.delta.row(i), u.c.row(i)
		for j, before := range u.h.row(i) {
			g[j], slope[j] = u.activate(0, g[j])
			if g[n+j], slope[n+j] = u.activate(0, g[n+j]); u.linear {
				g[2*n+j] += g[n+j] * kept[j]
			} else {
				kept[j] = g[n+j] * before
			}
		}
	}
	if !u.linear {
		u.candidate.addTo(u.gates.columns(2*n, n), step)
	}
	for _, i := range u.active(step) {
		g, slope, h := u.gates.row(i), u.delta.row(i), u.h.row(i+u.batch)
		for j, before := range u.h.row(i) {
			g[2*n+j], slope[2*n+j] = u.activate(1, g[2*n+j])
			h[j] = (1-g[j])*g[2*n+j] + g[j]*before
		}
	}
}

func (u gru[T]) backward(step int) {
	n := u.hidden
	for row, i := range u.active(step) {
		g, delta, dh := u.gates.row(i), u.delta.row(i), u.dh.row(row)
		for j, before := range u.h.row(i) {
			delta[j] *= dh[j] * (before - g[2*n+j])
			delta[2*n+j] *= dh[j] * (1 - g[j])
			if dh[j] *= g[j]; u.linear {
				delta[n+j] *= delta[2*n+j] * u.c.row(i)[j]
				u.candidate.change.row(i)[j] = delta[2*n+j] * g[n+j]
			}
		}
	}
	if u.linear {
		u.candidate.propagate(u.dh, step)
	} else {
		u.throughReset(step)
	}
	u.both.propagate(u.dh, step)
}

// throughReset propagates to the two factors of the state that the reset gate
// scaled. A GRU has no cell state, so tape.dc is free to hold its gradient.
func (u gru[T]) throughReset(step int) {
	n := u.hidden
	clear(u.dc.Data)
	u.candidate.propagate(u.dc, step)
	for row, i := range u.active(step) {
		g, delta, dh, before := u.gates.row(i), u.delta.row(i), u.dh.row(row), u.h.row(i)
		for j, d := range u.dc.row(row) {
			delta[n+j] *= d * before[j]
			dh[j] += d * g[n+j]
		}
	}
}

func (u gru[T]) finish() {
	u.both.finish()
	u.candidate.finish()
}
