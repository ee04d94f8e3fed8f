/* crossdock's stand-in: ptrace(2). */
#pragma once
#include <sys/cdefs.h>
#include <sys/types.h>

#define PT_TRACE_ME 0
#define PT_CONTINUE 7
#define PT_KILL 8
#define PT_STEP 9
#define PT_ATTACH 10
#define PT_DETACH 11
#define PT_SIGEXC 12
#define PT_THUPDATE 13
#define PT_ATTACHEXC 14
#define PT_DENY_ATTACH 31

__BEGIN_DECLS
int ptrace(int request, pid_t pid, caddr_t address, int data);
__END_DECLS
