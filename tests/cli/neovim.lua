-- Drives `gpuguard lsp` from Neovim's own client, on the open file, and writes what it saw as JSON.
local function start()
  local client = vim.lsp.start_client({ name = "gpuguard", cmd = { os.getenv("GPUGUARD"), "lsp" } })
  vim.lsp.buf_attach_client(0, client)
end

local function diagnostics_once_there_are(count)
  assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == count end, 10), "no answer")
  return vim.tbl_map(function(d) return { d.code, d.lnum, d.col, d.end_col } end, vim.diagnostic.get(0))
end

local function ask(method, parameters)
  return vim.lsp.buf_request_sync(0, method, parameters, 60000)[1].result
end

local function session()
  local seen = {}
  start()
  seen.opened = diagnostics_once_there_are(1)

  vim.api.nvim_buf_set_lines(0, -1, -1, false, { '    pair = ("😀", torch.zeros(4).to("cuda"))' })
  seen.edited = diagnostics_once_there_are(2)

  vim.api.nvim_win_set_cursor(0, { 5, 14 })
  seen.hover = ask("textDocument/hover", vim.lsp.util.make_position_params()).contents.value

  vim.api.nvim_win_set_cursor(0, { 6, 0 })
  local parameters = vim.lsp.util.make_range_params()
  parameters.context = { diagnostics = {} }
  vim.lsp.util.apply_workspace_edit(ask("textDocument/codeAction", parameters)[1].edit, "utf-16")
  seen.fixed = diagnostics_once_there_are(1)
  seen.line = vim.api.nvim_buf_get_lines(0, 5, 6, true)[1]
  return seen
end

local _, result = pcall(session)
vim.fn.writefile({ vim.fn.json_encode(result) }, "seen.json")
vim.cmd("qall!")
