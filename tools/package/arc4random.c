/* Debian 12's static libcrypt calls this for salts, and glibc has had it only since 2.36. */
#include <stdlib.h>
#include <unistd.h>

void arc4random_buf(void *buf, size_t size)
{
    if (getentropy(buf, size) < 0)
        abort();
}
