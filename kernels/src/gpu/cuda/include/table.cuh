namespace tf {
// A parameter, from the table that stands in for more than a launch can pass.
template <class T> TF_INLINE T parameter(const u64* table, int at) {
    return *reinterpret_cast<const T*>(table + at);
}
}  // namespace tf
