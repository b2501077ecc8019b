/* Dies of a signal on every case. */
#include <stdlib.h>

int main(void) { abort(); }
