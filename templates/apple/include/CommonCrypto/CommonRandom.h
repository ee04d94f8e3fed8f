/* crossdock's stand-in: the system's random numbers. */
#pragma once
#include <CommonCrypto/CommonCryptoError.h>
#include <stddef.h>
#include <sys/cdefs.h>

__BEGIN_DECLS
typedef CCCryptorStatus CCRNGStatus;
CCRNGStatus CCRandomGenerateBytes(void *bytes, size_t count);
__END_DECLS
