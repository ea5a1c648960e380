# gg_embed(TARGET SYMBOL FILE) builds a file into a target. C sees it as
#   extern const char SYMBOL[];        its bytes, then a NUL
#   extern const size_t SYMBOL_size;   without the NUL
function(gg_embed target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(stub ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.s)
  file(CONFIGURE OUTPUT ${stub} CONTENT [[
  .section .rodata
  .globl @symbol@, @symbol@_size
  .hidden @symbol@, @symbol@_size
  .balign 16
@symbol@:
  .incbin "@file@"
1:
  .byte 0
  .balign 8
@symbol@_size:
  .quad 1b - @symbol@
  .section .note.GNU-stack, "", %progbits
]] @ONLY)
  set_source_files_properties(${stub} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${stub})
endfunction()
