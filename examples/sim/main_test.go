package main

func Example() {
	main()
	// Output:
	// 10s: records expire, as broker 1 is unreachable
	// 20s: records expire, as broker 1 is unreachable
	// 30s: all 600 records are delivered
}
