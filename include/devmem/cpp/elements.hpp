/**
 * @file devmem/cpp/elements.hpp
 * Defines which types can be elements, and which types can be ranges of elements.
 *
 * A *range* is a C array, or an object whose `data()` and `size()` describe contiguous elements in
 * host memory.
 */
#ifndef DEVMEM_CPP_ELEMENTS_HPP
#define DEVMEM_CPP_ELEMENTS_HPP

#include <devmem/cpp/error.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>
#include <version>
#ifdef __cpp_lib_ranges
#include <span>
#endif

namespace devmem
{

/**
 * A trait that says whether a `T` can be copied by copying its bytes. It is true for trivially
 * copyable types, and for types such as `std::pair`, in which only the assignment is not trivial.
 * If your type can be copied as bytes but the compiler cannot tell, specialise this trait as
 * `std::true_type`.
 */
template <class T>
struct is_byte_copyable : std::bool_constant<std::is_trivially_copyable_v<T> ||
                                             (std::is_trivially_copy_constructible_v<T> &&
                                              std::is_trivially_destructible_v<T>)> {
};

template <class T> class device_array;
template <class T> class view;

namespace detail
{

/* These are the alignments that devmem_buffer_create() and the device pool promise. */
inline constexpr std::size_t host_alignment = 64;
inline constexpr std::size_t device_alignment = 256;

template <class T> using plain = std::remove_cv_t<std::remove_reference_t<T>>;

template <class T> constexpr bool require_element()
{
    static_assert(is_byte_copyable<std::remove_cv_t<std::remove_all_extents_t<T>>>::value,
                  "devmem: this element type cannot be copied as bytes, since it has a destructor, "
                  "a copy constructor or a virtual function; see devmem::is_byte_copyable");
    static_assert(alignof(T) <= device_alignment,
                  "devmem: device memory is aligned to 256 bytes, and this element needs more");
    return true;
}

template <class Range>
using element_of = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

template <class Range, class = void> inline constexpr bool is_range = false;
template <class Range>
inline constexpr bool
    is_range<Range, std::void_t<element_of<Range>, decltype(std::size(std::declval<Range &>()))>> =
        true;

template <class T> inline constexpr bool is_device_array = false;
template <class T> inline constexpr bool is_device_array<device_array<T>> = true;

template <class T> inline constexpr bool is_view = false;
template <class T> inline constexpr bool is_view<view<T>> = true;

/* Whether a range's elements outlive it, as those of a std::span do. */
#ifdef __cpp_lib_ranges
template <class T> inline constexpr bool is_borrowed = std::ranges::enable_borrowed_range<T>;
#else
template <class T> inline constexpr bool is_borrowed = false;
template <class Char, class Traits>
inline constexpr bool is_borrowed<std::basic_string_view<Char, Traits>> = true;
#endif

template <class T> struct elements {
    T *data;
    std::size_t count;
};

/*
 * Returns a range's elements. If a static_assert refuses the range, it returns an empty range of
 * `Instead`, so that the refusal is the only error that the compiler prints.
 */
template <class Instead = char, class Range> auto elements_of(Range &range)
{
    static_assert(is_range<Range>,
                  "devmem: this is not a contiguous range, as it lacks data() or size(); a pointer "
                  "has an overload of its own, and a devmem::array is used through its views");
    static_assert(!is_device_array<plain<Range>>,
                  "devmem: a device_array is not in host memory; use download() or devmem::copy()");
    if constexpr (!is_range<Range>) {
        return elements<Instead>{nullptr, 0};
    } else if constexpr (is_view<plain<Range>>) {
        return elements<element_of<Range>>{range.begin(), range.size()};
    } else {
        return elements<element_of<Range>>{std::data(range),
                                           static_cast<std::size_t>(std::size(range))};
    }
}

/* Returns the elements of a range that must hold `T`, and must be writable unless `T` is const. */
template <class T, class Range> elements<T> typed_elements_of(Range &range)
{
    const auto found = elements_of<T>(range);
    using found_type = std::remove_pointer_t<decltype(found.data)>;
    constexpr bool is_same = std::is_same_v<const found_type, const T>;
    constexpr bool is_allowed = std::is_const_v<T> || !std::is_const_v<found_type>;
    static_assert(is_same, "devmem: the range and the array have different element types, and "
                           "devmem converts nothing");
    static_assert(is_allowed, "devmem: the destination of a copy cannot be const");
    if constexpr (is_same && is_allowed) {
        return {found.data, found.count};
    } else {
        return {nullptr, 0};
    }
}

/* Refuses a temporary range. `Range` is the type that a forwarding reference deduced. */
template <class Range> constexpr void require_lasting()
{
    static_assert(std::is_lvalue_reference_v<Range> || is_borrowed<plain<Range>> ||
                      !is_range<Range>,
                  "devmem: this range is a temporary, whose elements would end before devmem has "
                  "finished with them; give it a name");
}

/* Once this has passed, neither number can overflow when it is turned into bytes. */
inline void check_range(const char *call, std::size_t first, std::size_t count, std::size_t size)
{
    if (first > size || count > size - first) {
        fail(DEVMEM_ERR_RANGE, "devmem::%s: %zu elements from element %zu are not inside its %zu",
             call, count, first, size);
    }
}

} // namespace detail
} // namespace devmem

#endif
