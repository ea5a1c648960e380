#include_next <unistd.h>

pid_t gettid(void);
int close_range(unsigned first, unsigned last, int flags);
