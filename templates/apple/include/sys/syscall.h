/* crossdock's stand-in. Apple keeps no system call's number stable, so this names none: portable code
   asks `#ifdef SYS_write`, and otherwise calls the C library. */
#pragma once
