// Goroutines, a collection that has to preempt a loop, a timer, and a fault that becomes a panic.
package main

import (
	"fmt"
	"runtime"
	"time"
)

func recovered(pointer *int) (result any) {
	defer func() { result = recover() }()
	return *pointer
}

func main() {
	squares := make(chan int)
	for i := 1; i <= 20; i++ {
		go func(value int) { squares <- value * value }(i)
	}
	sum := 0
	for i := 1; i <= 20; i++ {
		sum += <-squares
	}
	go func() {
		for {
		}
	}()
	time.Sleep(time.Millisecond)
	runtime.GC()
	fmt.Println(sum, recovered(nil))
}
