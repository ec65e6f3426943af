package main

func Example() {
	main()
	// Output:
	// fixed     p99 80ms, 5 requests/s
	// adaptive  p99 35ms, 20 requests/s
	// lull:1ms  p99 51ms, 5 requests/s
}
