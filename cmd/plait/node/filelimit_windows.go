package node

func getOpenFileLimit() int { return 1 << 24 }
