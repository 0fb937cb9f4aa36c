// Prints the address and line of a call in a known function, as Go's own runtime sees them.
package main

import "runtime"

type basket struct{}

//go:noinline
func mark() {
	address, _, line, _ := runtime.Caller(1)
	println(address, line)
}

//go:noinline
func (*basket) checkOut() {
	mark()
}

func main() {
	new(basket).checkOut()
}
