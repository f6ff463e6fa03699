// Prints each row change as JSON, until the first delete or error.
const [module, host, port, user, password, options] = process.argv.slice(2);
const { default: ZongJi } = await import(module);

const zongji = new ZongJi({ host, port: Number(port), user, password });
zongji.on('ready', () => console.error('ready'));
zongji.on('error', error => {
  console.log(`error: ${error.message}`);
  zongji.stop();
});
zongji.on('binlog', event => {
  if (event.rows) {
    console.log(event.getEventName(), event.gtid, JSON.stringify(event.rows));
  }
  if (event.getEventName() === 'deleterows') {
    zongji.stop();
  }
});
zongji.start({ includeEvents: ['tablemap', 'writerows', 'updaterows', 'deleterows'], ...JSON.parse(options) });
