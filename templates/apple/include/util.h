/* crossdock's stand-in: pseudo-terminals, as in openpty(3). */
#pragma once
#include <sys/cdefs.h>
#include <sys/ttycom.h>
#include <sys/types.h>
#include <termios.h>

__BEGIN_DECLS
int openpty(int *primary, int *replica, char *name, struct termios *settings, struct winsize *size);
pid_t forkpty(int *primary, char *name, struct termios *settings, struct winsize *size);
int login_tty(int fd);
__END_DECLS
