/* crossdock's stand-in: a TLS client on Secure Transport, as libgit2 has. */
#pragma once
#include <Security/SecCertificate.h>

__BEGIN_DECLS
typedef struct __SecTrust *SecTrustRef;
typedef struct SSLContext *SSLContextRef;
typedef const void *SSLConnectionRef;
typedef OSStatus (*SSLReadFunc)(SSLConnectionRef connection, void *data, size_t *length);
typedef OSStatus (*SSLWriteFunc)(SSLConnectionRef connection, const void *data, size_t *length);

typedef uint32_t SecTrustResultType;
enum {
    kSecTrustResultInvalid = 0,
    kSecTrustResultProceed = 1,
    kSecTrustResultDeny = 3,
    kSecTrustResultUnspecified = 4,
    kSecTrustResultRecoverableTrustFailure = 5,
    kSecTrustResultFatalTrustFailure = 6,
    kSecTrustResultOtherError = 7
};

typedef enum { kSSLServerSide = 0, kSSLClientSide = 1 } SSLProtocolSide;
typedef enum { kSSLStreamType = 0, kSSLDatagramType = 1 } SSLConnectionType;
typedef enum { kSSLSessionOptionBreakOnServerAuth = 0 } SSLSessionOption;
typedef enum { kTLSProtocol1 = 4, kTLSProtocol11 = 7, kTLSProtocol12 = 8, kTLSProtocol13 = 10 } SSLProtocol;

enum {
    errSSLWouldBlock = -9803,
    errSSLClosedGraceful = -9805,
    errSSLClosedAbort = -9806,
    errSSLPeerAuthCompleted = -9841,
    errSSLServerAuthCompleted = -9841,
    errSSLNetworkTimeout = -9853
};

SSLContextRef SSLCreateContext(CFAllocatorRef allocator, SSLProtocolSide side, SSLConnectionType type);
OSStatus SSLSetIOFuncs(SSLContextRef context, SSLReadFunc read, SSLWriteFunc write);
OSStatus SSLSetConnection(SSLContextRef context, SSLConnectionRef connection);
OSStatus SSLSetSessionOption(SSLContextRef context, SSLSessionOption option, Boolean value);
OSStatus SSLSetProtocolVersionMin(SSLContextRef context, SSLProtocol version);
OSStatus SSLSetProtocolVersionMax(SSLContextRef context, SSLProtocol version);
OSStatus SSLSetPeerDomainName(SSLContextRef context, const char *name, size_t length);
OSStatus SSLHandshake(SSLContextRef context);
OSStatus SSLCopyPeerTrust(SSLContextRef context, SecTrustRef *trust);
OSStatus SSLRead(SSLContextRef context, void *data, size_t length, size_t *processed);
OSStatus SSLWrite(SSLContextRef context, const void *data, size_t length, size_t *processed);
OSStatus SSLClose(SSLContextRef context);

OSStatus SecTrustEvaluate(SecTrustRef trust, SecTrustResultType *result);
CFIndex SecTrustGetCertificateCount(SecTrustRef trust);
SecCertificateRef SecTrustGetCertificateAtIndex(SecTrustRef trust, CFIndex index);
__END_DECLS
