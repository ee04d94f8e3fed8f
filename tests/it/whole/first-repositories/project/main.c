/* Prints its version, in under a kilobyte. */
static const char line[] = "acme " VERSION "\n";

void _start(void) {
#ifdef __x86_64__
    __asm__("syscall; mov $60, %%eax; xor %%edi, %%edi; syscall" ::"a"(1), "D"(1), "S"(line), "d"(sizeof line - 1));
#else
    __asm__("int $0x80; mov $1, %%eax; xor %%ebx, %%ebx; int $0x80" ::"a"(4), "b"(1), "c"(line), "d"(sizeof line - 1));
#endif
}
