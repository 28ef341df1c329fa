// cplusplus.cpp - rte.h from C++, with the context held by a destructor.
#include "rte.h"

#include <cstdio>

namespace
{
struct runtime {
    rte_ctx *ctx = nullptr;
    rte_status joined = rte_init(&ctx);
    ~runtime()
    {
        rte_finalize(ctx);
    }
};
} // namespace

int main()
{
    runtime rte;
    rte_value value{};
    if (rte.joined != RTE_OK ||
        rte_put(rte.ctx, RTE_SCOPE_JOB, "language", rte_string_value("C++")) != RTE_OK ||
        rte_fence(rte.ctx, nullptr) != RTE_OK ||
        rte_get(rte.ctx, { rte_self(rte.ctx)->name.job, 0 }, "language", &value) != RTE_OK)
        return 1;
    std::puts(value.as.string);
}
