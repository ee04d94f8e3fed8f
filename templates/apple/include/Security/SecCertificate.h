/* crossdock's stand-in: a certificate's bytes, and the text of an error. */
#pragma once
#include <CoreFoundation/CoreFoundation.h>

__BEGIN_DECLS
typedef struct __SecCertificate *SecCertificateRef;

CFDataRef SecCertificateCopyData(SecCertificateRef certificate);
CFStringRef SecCopyErrorMessageString(OSStatus status, void *reserved);
__END_DECLS
