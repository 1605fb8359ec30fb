namespace tf {
// A position in 192 bits, which no sum of products of 64-bit integers can overflow.
struct Exact {
    u64 low, high;
    i64 top;

    TF_INLINE explicit Exact(i64 start) : low(start), high(start >> 63), top(start >> 63) {}

    template <class T> TF_INLINE Exact plus(T value, i64 factor) const {
        const u64 bits = u64(value);
        u64 upper = __umul64hi(bits, u64(factor));
        if (is_signed<T> && i64(bits) < 0) upper -= u64(factor);
        if (factor < 0) upper -= bits;
        Exact sum = *this;
        sum.low += bits * u64(factor);
        const u64 carried = high + (sum.low < low);
        sum.high = carried + upper;
        sum.top += (i64(upper) >> 63) + (carried < high) + (sum.high < carried);
        return sum;
    }

    TF_INLINE i64 saturated() const {
        const i64 sign = i64(low) >> 63;
        return i64(high) == sign && top == sign ? i64(low) : i64(~0ull >> 1) ^ (top >> 63);
    }
};
}  // namespace tf
