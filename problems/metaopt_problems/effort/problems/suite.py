"""What `metaopt bench` compares by default: seven optimisers, calibrating COCOMO II on the three bundled tables."""

COCOMO = {
    "algos": ("aco", "bat", "haco-ba", "ga", "pso", "gwo", "cuckoo"),
    "problems": ("cocomo2:data=nasa93", "cocomo2:data=cocomo81", "cocomo2:data=kemerer"),
}
