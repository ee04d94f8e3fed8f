/* crossdock's stand-in: the few parts of CoreFoundation that portable C libraries use. */
#pragma once
#include <MacTypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/cdefs.h>

/* Old C would call what is missing here with guessed types. */
#pragma clang diagnostic error "-Wimplicit-function-declaration"

__BEGIN_DECLS
typedef signed long CFIndex;
typedef const void *CFTypeRef;
typedef const struct __CFAllocator *CFAllocatorRef;
typedef const struct __CFArray *CFArrayRef;
typedef const struct __CFData *CFDataRef;
typedef const struct __CFDictionary *CFDictionaryRef;
typedef const struct __CFString *CFStringRef;
typedef const struct __CFTimeZone *CFTimeZoneRef;
typedef UInt32 CFStringEncoding;
typedef double CFAbsoluteTime;

enum { kCFStringEncodingASCII = 0x0600, kCFStringEncodingUTF8 = 0x08000100 };

extern const CFAllocatorRef kCFAllocatorDefault;

CFTypeRef CFRetain(CFTypeRef object);
void CFRelease(CFTypeRef object);
CFAbsoluteTime CFAbsoluteTimeGetCurrent(void);

CFIndex CFArrayGetCount(CFArrayRef array);
const void *CFArrayGetValueAtIndex(CFArrayRef array, CFIndex index);

CFIndex CFDataGetLength(CFDataRef data);
const UInt8 *CFDataGetBytePtr(CFDataRef data);

CFStringRef CFStringCreateWithCString(CFAllocatorRef allocator, const char *text, CFStringEncoding encoding);
CFIndex CFStringGetLength(CFStringRef string);
CFIndex CFStringGetMaximumSizeForEncoding(CFIndex length, CFStringEncoding encoding);
const char *CFStringGetCStringPtr(CFStringRef string, CFStringEncoding encoding);
Boolean CFStringGetCString(CFStringRef string, char *buffer, CFIndex size, CFStringEncoding encoding);

CFTimeZoneRef CFTimeZoneCopyDefault(void);
CFTimeZoneRef CFTimeZoneCopySystem(void);
CFStringRef CFTimeZoneGetName(CFTimeZoneRef zone);
__END_DECLS
