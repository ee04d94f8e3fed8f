/* crossdock's stand-in: the system's proxy settings, as curl asks for them. */
#pragma once
#include <CoreFoundation/CoreFoundation.h>

__BEGIN_DECLS
typedef const struct __SCDynamicStore *SCDynamicStoreRef;

CFDictionaryRef SCDynamicStoreCopyProxies(SCDynamicStoreRef store);
__END_DECLS
