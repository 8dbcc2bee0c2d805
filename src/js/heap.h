/* QuickJS's memory. This is as its own allocator, but can tell when it has refused some. */
#pragma once

#include <quickjs/quickjs.h>

/* `on_refusal` is called the first time. */
JSRuntime *heap_new_runtime(void (*on_refusal)(void));
