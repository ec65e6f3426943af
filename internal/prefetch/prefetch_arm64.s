//go:build !purego

#include "textflag.h"

TEXT ·ForWriting(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM 64(R0), PSTL1KEEP
	PRFM 128(R0), PSTL1KEEP
	PRFM 192(R0), PSTL1KEEP
	RET
