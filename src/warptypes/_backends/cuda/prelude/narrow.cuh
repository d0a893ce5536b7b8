// The floats that are narrower than f32. Each is a struct that holds its bits.

//: pack low_half high_half
// Two values in one word, as packed instructions take them. The first is in the low bits.
template <class T> using Pair = Bits<T[2]>;
template <class T> WT_FN Pair<T> pack(T low, T high) {
  return Pair<T>(view<Bits<T>>(low) | u32(view<Bits<T>>(high)) << 8 * sizeof(T));
}
template <class T> WT_FN T low_half(Pair<T> word) { return view<T>(Bits<T>(word)); }
template <class T> WT_FN T high_half(Pair<T> word) { return view<T>(Bits<T>(word >> 8 * sizeof(T))); }
