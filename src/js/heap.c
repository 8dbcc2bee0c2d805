#include "js/heap.h"

#include "base/util.h"

#include <malloc.h>

#define OVERHEAD 8 /* of each block */

static void (*report)(void);

static void *refuse(void)
{
    if (report)
        TAKE(report)();
    return NULL;
}

static size_t size_of(const void *block)
{
    return block ? malloc_usable_size((void *)block) : 0;
}

static void *allocate(JSMallocState *heap, size_t size)
{
    void *block = size <= heap->malloc_limit && heap->malloc_size <= heap->malloc_limit - size
                      ? malloc(size)
                      : NULL;
    if (!block)
        return refuse();
    heap->malloc_count++;
    heap->malloc_size += size_of(block) + OVERHEAD;
    return block;
}

static void release(JSMallocState *heap, void *block)
{
    if (!block)
        return;
    heap->malloc_count--;
    heap->malloc_size -= size_of(block) + OVERHEAD;
    free(block);
}

static void *resize(JSMallocState *heap, void *block, size_t size)
{
    if (size == 0) {
        release(heap, block);
        return NULL;
    }
    if (!block)
        return allocate(heap, size);

    size_t others = heap->malloc_size - size_of(block);
    void *moved = size <= heap->malloc_limit && others <= heap->malloc_limit - size
                      ? realloc(block, size)
                      : NULL;
    if (!moved)
        return refuse();
    heap->malloc_size = others + size_of(moved);
    return moved;
}

JSRuntime *heap_new_runtime(void (*on_refusal)(void))
{
    report = on_refusal;
    return JS_NewRuntime2(&(JSMallocFunctions){allocate, release, resize, size_of}, NULL);
}
