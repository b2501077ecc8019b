/* Compares by subtracting, which overflows an int for distant starts. */
#include <stdio.h>
#include <stdlib.h>

struct interval {
    long long start, end;
};

static struct interval intervals[100000];

static int by_start(const void *left, const void *right) {
    const struct interval *a = left, *b = right;
    return (int)(a->start - b->start);
}

int main(void) {
    size_t n;
    if (scanf("%zu", &n) != 1 || n > sizeof intervals / sizeof *intervals) return 1;
    for (size_t i = 0; i < n; i++)
        if (scanf("%lld %lld", &intervals[i].start, &intervals[i].end) != 2) return 1;

    qsort(intervals, n, sizeof *intervals, by_start);
    for (size_t i = 0; i < n;) {
        struct interval merged = intervals[i++];
        for (; i < n && intervals[i].start <= merged.end; i++)
            if (intervals[i].end > merged.end) merged.end = intervals[i].end;
        printf("%lld %lld\n", merged.start, merged.end);
    }
    return 0;
}
