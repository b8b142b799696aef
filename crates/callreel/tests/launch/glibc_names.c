// The names of glibc's that JDK 8 uses and musl lacks, with which that JDK runs on musl. The agent needs none of them.

#include <string.h>
#include <unistd.h>

#undef __strdup
#undef __strtok_r

int __getpagesize(void) { return (int)sysconf(_SC_PAGESIZE); }
int __isnan(double number) { return number != number; }
int __isnanf(float number) { return number != number; }
char *__strdup(const char *text) { return strdup(text); }
char *__strtok_r(char *text, const char *separators, char **rest) { return strtok_r(text, separators, rest); }
void *__rawmemchr(const void *bytes, int wanted) { return strchr(bytes, wanted); }
