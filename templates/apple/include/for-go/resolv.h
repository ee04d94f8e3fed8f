/* crossdock's stand-in, for Go's own net package alone. Go 1.22 asks only for this struct's size. */
#pragma once

struct __res_state {
    void *opaque[69];
};
